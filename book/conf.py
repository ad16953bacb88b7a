"""Sphinx's settings for `make book`. The pages are the README, the executed lessons and docs/."""

project = html_title = "paragen-lite"
extensions = ["myst_nb", "sphinx-mathjax-offline"]  # the book brings its own MathJax
html_theme = "furo"
html_show_copyright = html_show_sphinx = html_copy_source = False
html_static_path, html_css_files = ["static"], ["book.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3  # as GitHub names them, so that one link serves both
nb_execution_mode = "off"
