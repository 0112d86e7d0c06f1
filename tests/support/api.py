from django.test import Client

from desk.models import ApiKey, Scope


class Caller:
    def __init__(self, owner, scopes=Scope.values, **fields):
        self.key = ApiKey(name="Test", owner=owner, scopes=scopes, **fields)
        self.secret = self.key.new_secret()
        self.key.save()

    def __call__(self, path, body=None, **headers):
        client = Client(headers={"Authorization": f"Bearer {self.secret}"} | headers)
        if body is None:
            return client.get(f"/api/{path}")
        return client.post(f"/api/{path}", body, "application/json")
