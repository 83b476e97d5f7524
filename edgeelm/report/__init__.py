"""What is said about a trained model: its description, its scores on data, and the HTML report."""
