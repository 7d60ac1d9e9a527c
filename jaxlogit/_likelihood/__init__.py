"""The loss and the penalty, written once, and the hand-derived forms that check them."""
