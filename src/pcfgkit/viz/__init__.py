"""Pictures of trees, charts and learning curves: as text, as SVG and as a web page."""
