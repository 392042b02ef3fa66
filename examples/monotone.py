"""A price that must not decrease with the area of a flat, fitted to few, noisy sales. Writes monotone.png."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from boundnet import BoundedMLPRegressorCV

rng = np.random.default_rng(3)
sales = pd.DataFrame({"area": rng.uniform(25, 140, 150), "floor": rng.integers(0, 12, 150)})
expected_price = 150 + 120 / (1 + np.exp((65 - sales.area) / 6)) + 25 * np.sin(sales.floor / 3.5)
price = expected_price + rng.normal(0, 18, 150)

models = {
    "unconstrained": BoundedMLPRegressorCV(random_state=0),
    "monotone": BoundedMLPRegressorCV(monotonic_cst={"area": 1}, random_state=0),
}
flats = pd.DataFrame({"area": np.linspace(10, 220, 400), "floor": 5})

figure = Figure(figsize=(6.5, 3.6), layout="constrained")
axes = figure.subplots()
axes.scatter(sales.area, price, s=9, color="0.75", label="sales")
decrease_counts = {}
for name, model in models.items():
    curve = model.fit(sales, price).predict(flats)
    decrease_counts[name] = int(np.sum(np.diff(curve) < 0))
    print(f"{name}: the price decreases at {decrease_counts[name]} of {len(flats) - 1} steps in area")
    axes.plot(flats.area, curve, label=f"{name}, fifth floor")
axes.set(xlabel="area, m²", ylabel="price")
axes.legend(frameon=False)
figure.savefig("monotone.png", dpi=110)
