"""`bee check`: one page as every visitor gets it, and what to change. It needs no server."""
