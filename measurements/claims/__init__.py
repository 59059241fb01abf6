"""Published claims, and the verdicts that the evidence gives them."""
