"""SmolVLM (Marafioti et al., arXiv:2504.05299) on the processor, without torch."""
