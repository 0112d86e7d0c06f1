"""The test's own model of who may see which account. Every record's id names its account."""

import re
from collections import defaultdict

ACCOUNTS = ["A", "B", "C"]
OWN_ADDRESSES = {f"{account.lower()}@buyer.example": account for account in ACCOUNTS}
ADDRESSES = [*OWN_ADDRESSES, "other@elsewhere.example"]
COLLEAGUE_ADDRESS = "colleague@elsewhere.example"


def build_marker(account, number):
    return f"zq{account}{number}"


def find_marked_accounts(text):
    return set(re.findall(r"zq([ABC])\d", text))


class Entitlements:
    def __init__(self):
        self.links = dict(OWN_ADDRESSES)
        self.roots = {account: account for account in ACCOUNTS}
        # What was written during a merge may be about either account.
        self.ever_merged = {account: {account} for account in ACCOUNTS}
        self.ever_linked = defaultdict(set, {key: {value} for key, value in self.links.items()})
        self.copying_addresses = set()

    def get_group(self, account):
        return {other for other in ACCOUNTS if self.roots[other] == self.roots.get(account)}

    def get_readable_accounts(self, address):
        if address == COLLEAGUE_ADDRESS:
            return set().union(*map(self.get_readable_accounts, self.copying_addresses))
        # The mailbox on file gets its account's receipts, whatever staff have linked it to.
        return self.get_group(self.links.get(address)) | self.get_group(OWN_ADDRESSES.get(address))

    def link(self, address, account):
        self.links[address] = self.roots.get(account)
        self.ever_linked[address] |= self.get_group(account)

    def merge(self, kept, merged):
        self.roots |= dict.fromkeys(self.get_group(merged), self.roots[kept])
        for account in self.get_group(kept):
            self.ever_merged[account] |= self.get_group(kept)

    def unmerge(self, account):
        self.roots[account] = account
