import pytest

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(params=["LBFGS", "AANN"])
def optimizer_class(request):
    import boundnet.torch

    return getattr(boundnet.torch, request.param)


@pytest.fixture
def model():
    from tests.torch_optim.problems import make_network

    return make_network()
