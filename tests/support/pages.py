"""A web site on loopback."""

from tests.support.loopback import Answer, Loopback


class Site(Loopback):
    def __init__(self):
        self.pages, self.visited = {}, []

    def handle(self, method, path, headers, body):
        self.visited.append(path)
        page = self.pages.get(path, Answer(404, b""))
        if isinstance(page, str):
            page = Answer(200, page.encode(), {"Content-Type": "text/html"})
        raise page
