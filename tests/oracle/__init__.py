"""A slow and obvious second implementation of the product's rules, and random cases to compare on.

`periods`, `model`, `series` and `decisions` are the oracle: plain Python that imports nothing from
asknown. `worlds` and `questions` draw cases, and `bridge` puts them to a real store.
"""
