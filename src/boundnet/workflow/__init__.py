"""What the commands do, callable without them: from a file to a dataset, a scored model and predictions."""
