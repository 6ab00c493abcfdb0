"""The records that a run stores, and the reports that are made from them."""
