"""What may happen: effects, risk, cards, approvals, inbox, ledger and packages."""
