"""Looking at crawls: Flower with a page and metrics of ours, and a dashboard for the terminal."""
