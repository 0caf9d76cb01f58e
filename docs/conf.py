"""Settings for the manual's site. `make docs` builds it."""

import brazo

project, release = "Brazo", brazo.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "Brazo", False
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
autodoc_typehints, autodoc_member_order, default_role = "none", "bysource", "code"
autodoc_preserve_defaults, autodoc_inherit_docstrings, napoleon_use_rtype = True, False, False
