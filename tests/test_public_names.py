import inspect

import pytest

import boundnet

PUBLIC_NAMES = [
    (module, name)
    for module in (boundnet, boundnet.report, boundnet.study, boundnet.torch)
    for name in module.__all__
    if not name.endswith("Warning")  # It has the signature of a builtin.
]


@pytest.mark.parametrize(("module", "name"), PUBLIC_NAMES, ids=[name for _, name in PUBLIC_NAMES])
def test_public_parameters_have_annotations_that_resolve(module, name):
    """`inspect.signature` evaluates annotations, so it raises for a name imported only for type checking."""
    value = getattr(module, name)
    members = inspect.getmembers(value, inspect.isfunction) if inspect.isclass(value) else []
    methods = [method for method_name, method in members if not method_name.startswith("_")]
    unannotated = [
        f"{function.__name__}({parameter.name})"
        for function in [value, *methods]
        if function.__module__.startswith("boundnet")
        for parameter in inspect.signature(function).parameters.values()
        if parameter.annotation is parameter.empty and parameter.name != "self"
        if parameter.kind is not parameter.VAR_POSITIONAL
    ]
    assert unannotated == []
