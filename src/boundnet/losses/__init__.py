"""One class for each loss, with its link, target domain, output count, default metric and formula."""
