import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

extension Context {
  /// Prints what `send --dry-run` would send and would exclude. It does not open the home or a socket, or
  /// read a stream.
  func list(_ payloads: [Payload]) async throws {
    var entries: Int = 0
    var files: Int = 0
    var excluded: Int = 0
    var bytes: Int64 = 0
    func show(_ entry: OfferedEntry) { console.result(entry.line, json: ["event": "entry"] + entry.json) }
    for payload in payloads {
      if case .stream(_, let name) = payload {
        console.result(
          "\("stream".rightAligned(to: 9))  \(printable(name))",
          json: ["event": "entry", "path": LocalPath(name), "kind": "stream"])
        entries += 1
        files += 1
      }
      guard let resource = try await payload.checkSource() else { continue }
      let listed: [OfferedEntry] =
        resource.tree == nil
        ? [OfferedEntry(path: LocalPath(resource.name), size: resource.totalBytes ?? 0)]
        : resource.entries.map(OfferedEntry.init)
      listed.forEach(show)
      for path in resource.tree?.excludedPaths ?? [] {
        console.confirm("Excluded \(path).", json: ["event": "excluded", "path": path])
      }
      for omission in resource.leftOut {
        console.report(.warning("would leave out \(omission.path): \(omission.reason)"))
      }
      for warning in resource.warnings { console.report(.warning(warning)) }
      entries += listed.count
      files += listed.count { $0.kind != .folder }
      excluded += resource.tree?.excluded.count ?? 0
      bytes += resource.totalBytes ?? 0
    }
    console.result(
      "Would send \(counted(files, "file")) (\(formattedSize(bytes)))\(leavingOut(excluded)).",
      json: ["event": "dry-run", "entries": entries, "files": files, "total": bytes, "excluded": excluded])
  }

  /// Returns a clause such as ", leaving out 3 excluded items", or an empty string if `excluded` is zero.
  func leavingOut(_ excluded: Int) -> String {
    excluded > 0 ? ", leaving out \(counted(excluded, "excluded item"))" : ""
  }
}
