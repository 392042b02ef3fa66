"""Paired comparisons of training methods, performance profiles, and the reproduction of the AANN paper."""

from boundnet.study.aggregation import summarize
from boundnet.study.comparison import compare
from boundnet.study.differences import paired_differences
from boundnet.study.profile import Profile, performance_profile
from boundnet.study.store import load_results

__all__ = ["Profile", "compare", "load_results", "paired_differences", "performance_profile", "summarize"]
