"""What a researcher does with a workflow: plan it, submit it, follow it and cancel it."""
