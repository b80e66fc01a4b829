"""What a worker does with a ticket or a batch. `worker/engine.py` calls each stage."""
