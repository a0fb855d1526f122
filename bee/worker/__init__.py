"""What a consumer does with a grant: fetch a page or a source, judge it, render it."""
