"""Train the three papers' models in one loop, or adapt a model on cached vectors."""
