"""The pricing problem: a search for conjunctions that formulations build and pricers solve."""
