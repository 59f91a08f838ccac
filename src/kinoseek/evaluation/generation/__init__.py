"""`eval --task generation`: InternVid's test of a text-to-video model (arXiv:2307.06942, section 4.2)."""
