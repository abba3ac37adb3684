"""The set covering problem of one class: master, pricing, lower bound and integer solution."""
