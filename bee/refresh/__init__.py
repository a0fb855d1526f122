"""`bee refresh`: replacing the pages that were edited, and every page that shows them."""
