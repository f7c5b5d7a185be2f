import importlib.metadata

project = "Placeable"
release = importlib.metadata.version("placeable-plugin")
html_show_copyright = False
html_theme_options = {"page_width": "1100px"}

extensions = ["oslo_config.sphinxext", "oslo_policy.sphinxext"]
