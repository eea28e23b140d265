"""Add the page and the protocols to the host's web server or task queue, on the leader only."""

from functools import cache
from importlib import import_module

from pioreactor.web.plugin_registry import register_api_route
from pioreactor.whoami import am_I_leader


@cache  # the host would refuse a second route of one name
def register() -> None:
    if not am_I_leader():
        return
    from .address import ROUTE
    from .page import shrinkage_page

    register_api_route(ROUTE, methods=["GET"])(shrinkage_page)
    for module in (".pool_protocol", ".measure_protocol", ".undo_protocol"):
        import_module(module, __package__)  # the host finds a protocol as a subclass
