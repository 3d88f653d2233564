from handoff_ledger.importers.find.search import Search


def read_paths(paths):
    return list(Search(paths).read())
