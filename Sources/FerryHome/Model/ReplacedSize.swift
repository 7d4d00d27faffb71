import NearbyPlatform

/// The number and size of the files in one `Replaced` folder, for `ferry status`.
package struct ReplacedSize: Sendable {
  package let path: LocalPath
  package private(set) var files: Int = 0
  package private(set) var bytes: Int64 = 0
  /// Whether the whole folder was measured. It is false if measuring stopped at the limit on entries.
  package private(set) var isWhole: Bool = true

  /// Measures the `Replaced` folder of each inbox and of each trusted device's own folder, and leaves out the
  /// empty folders. At most `limit` entries are measured in each. The call blocks.
  package static func all(in inboxes: [LocalPath], for devices: [Device], limit: Int) -> [ReplacedSize] {
    let deviceInboxes: [LocalPath] = devices.filter(\.isTrusted).flatMap { device in
      if let inbox = device.rules.inbox { return [inbox] }
      return inboxes.map { inbox in SenderFolder.path(for: device).reduce(inbox) { $0.appending($1) } }
    }
    var seen: Set<LocalPath> = []
    let resolved: [LocalPath] = (inboxes + deviceInboxes).compactMap { try? $0.resolved() }
    return resolved.filter { seen.insert($0).inserted }.compactMap { inbox in
      guard let folder = try? Directory(traversing: inbox).openDirectory(Array("Replaced".utf8)) else {
        return nil
      }
      var size = ReplacedSize(path: folder.path)
      size.measure(limit: limit)
      return size.files > 0 || !size.isWhole ? size : nil
    }
  }

  package var json: JSONObject { ["path": path, "files": files, "bytes": bytes, "complete": isWhole] }

  private mutating func measure(limit: Int) {
    var waiting: [LocalPath] = [path]
    var entries: Int = 0
    while let next = waiting.popLast() {
      guard let folder = try? Directory(at: next), let names = try? folder.names() else { continue }
      for name in names {
        guard entries < limit else {
          isWhole = false
          return
        }
        entries += 1
        guard let status = try? folder.status(of: name) else { continue }
        if status.kind == .directory {
          waiting.append(next.appending(name))
        } else {
          files += 1
          bytes &+= status.size
        }
      }
    }
  }
}
