# A sandbox script: list_files and read_file are the tools of --files.
files = list_files()
print(f"{len(files)} files, {sum(file['bytes'] for file in files) / 1024:.0f} KiB. The largest Rust sources:")

sources = [file for file in files if file["path"].endswith(".rs")]
for file in sorted(sources, key=lambda file: -file["bytes"])[:5]:
    lines = len(read_file(file["path"]).splitlines())
    print(f"{file['bytes']:>8} bytes {lines:>5} lines  {file['path']}")
