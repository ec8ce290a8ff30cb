"""Programs that are sent into the sandbox as text. Nova never imports them."""
