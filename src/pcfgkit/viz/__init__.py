"""Results for people: pictures of trees, charts and learning curves, and diagnoses in words."""
