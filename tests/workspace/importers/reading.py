from handoff_ledger.importers.find.likely_files import Search


def read_paths(paths):
    return list(Search(paths).read())
