"""Served pages in Chromium: signing in, and updates."""

import re

import pytest
from playwright.sync_api import expect

from sqlbaton.local.serve.gate import Gate
from sqlbaton.pages.catalog.page import catalog_page
from sqlbaton.pages.viewpoint import Viewpoint
from sqlbaton.service.site import Site, site_of_service
from sqlbaton.service.web import Route, html
from tests.pages.chromium import listed
from tests.pages.reading import model_of
from tests.pages.runs import finished, live, shop
from tests.pages.test_catalog import documented  # noqa: F401
from tests.support.graphs import graph_of, table

pytestmark = pytest.mark.browser


def routes_of(cloud):
    return site_of_service(cloud.ledger, cloud.world, folder=None).routes


@pytest.fixture
def page(chromium):
    """A page whose timers the test moves on."""
    with chromium.new_page(viewport={"width": 1200, "height": 400}) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Policy" in said.text and errors.append(said.text))
        page.clock.install()
        yield page
        assert errors == []


def test_a_live_page_updates_itself_and_keeps_the_readers_place(page, serve):
    cloud = live(shop(), 30)
    address, requests = serve(routes_of(cloud))
    page.goto(f"{address}/runs/latest/report")
    page.keyboard.type("/revenue\n")
    expect(page.locator("#action")).to_contain_text("table · running")
    page.evaluate("scrollTo(0, 150)")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#action .sql .text'))")
    place = page.locator("#action .sql").bounding_box()["y"]

    cloud.run_until_idle()
    cloud.run(shop(), "newer")
    page.clock.fast_forward(2000)

    expect(page.locator("#action")).to_contain_text("A permanent fault.")
    assert page.title().startswith("Run failed · run")
    expect(page.locator("#search")).to_have_value("revenue")
    assert listed(page) == ["revenue"]
    assert "doomed" in page.evaluate("getSelection().toString()")
    assert abs(page.locator("#action .sql").bounding_box()["y"] - place) < 200
    assert page.evaluate("scrollY") >= 150
    page.clock.fast_forward(60_000)
    assert [each.path for each in requests] == ["/runs/latest/report", "/runs/run/report"]


def test_the_list_counts_on_from_the_services_clock_until_it_loses_touch(page, serve):
    cloud = live(shop(), 10)
    cloud.world.seconds = 10
    address, _ = serve(routes_of(cloud))
    page.goto(address)
    page.get_by_role("link", name="Command line").focus()

    page.clock.run_for(2000)
    expect(page.locator("[data-since]")).to_have_text(re.compile(r"1[1-4] s"))

    page.route("**/*", lambda route: route.abort())
    page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_contain_text("cannot reach the service")

    page.unroute("**/*")
    cloud.run_until_idle()
    page.clock.fast_forward(3000)
    expect(page.locator(".pill")).to_have_text("failed")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_role("link", name="Command line")).to_be_focused()


def test_on_a_phone_the_list_hides_no_column(page, serve):
    address, _ = serve(routes_of(finished(shop())))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(address)

    edges = page.locator("td").evaluate_all(
        "all => all.map(it => it.getBoundingClientRect().right)"
    )
    assert len(edges) == 6
    assert max(edges) <= page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_link_from_another_site_leads_through_sign_in_to_its_view(page, serve):
    cloud = finished(shop())
    first, second = (serve(Gate(token).guarded(routes_of(cloud)))[0] for token in ("one", "two"))
    link = f'<a href="{first}/runs/run/report#action=proj.ds.revenue">See</a>'
    chat, _ = serve([Route("GET", "/", lambda _: html(link))])

    def click_in_chat():
        page.goto(chat.replace("127.0.0.1", "localhost"))
        page.get_by_role("link").click()

    click_in_chat()
    page.get_by_label("Token").fill("two")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    page.get_by_label("Token").fill("one")
    page.keyboard.press("Enter")
    expect(page.locator("#action h2")).to_have_text("revenue")

    page.goto(f"{second}/?token=two&status=failed")
    assert page.url == f"{second}/?status=failed"
    click_in_chat()
    expect(page.locator("#action h2")).to_have_text("revenue")


def test_the_pages_link_to_each_other(page, serve, documented):  # noqa: F811
    catalog = model_of(documented[1])
    cloud = finished(graph_of(table("sales")))
    view = Viewpoint(cloud.world.now(), is_served=True)
    site = Site(cloud.ledger, lambda _: view, lambda _: catalog_page(catalog, view, "", "", None))
    page.goto(serve(site.routes)[0])

    page.get_by_role("link", name="Command line").click()
    page.locator("#results a").click()
    page.locator("#action").get_by_role("link", name="Catalog").click()
    expect(page.locator("#action")).to_contain_text("Paid orders.")
    page.get_by_role("link", name="In its latest run").click()
    expect(page.locator("#action")).to_contain_text("table · succeeded")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".pill")).to_have_text("succeeded")
