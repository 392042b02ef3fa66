"""The study of Livieris and Pintelas (2019): its data, its protocol and its claims."""
