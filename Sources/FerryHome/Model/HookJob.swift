import NearbyPlatform
import NearbyWire

/// One run of the `on-receive` command that is due.
package struct HookJob: Sendable {
  /// A top-level item in the inbox.
  package let path: LocalPath
  package let sender: Device
  /// The paths of its files that arrived, each followed by a NUL byte, since a name may hold any other.
  package let files: [UInt8]
  /// Its row in the store, unless it could not be stored.
  var number: Int64?

  /// The command's environment. `list` is a file that holds `files`.
  package func variables(list: LocalPath?) -> [String: [UInt8]] {
    [
      "FERRY_PATH": path.bytes, "FERRY_FILES": list?.bytes ?? [], "FERRY_SENDER": Array(sender.label.utf8),
      "FERRY_SENDER_ID": Array(sender.id.description.utf8),
      "FERRY_SENDER_TRUSTED": Array((sender.isTrusted ? "1" : "0").utf8),
    ]
  }

  /// One job for each of a transfer's top-level items.
  package static func all(for paths: [LocalPath], from sender: Device, files: FileList) -> [HookJob] {
    var lists: [LocalPath: [UInt8]] = [:]
    files.visit { file in
      guard file.fate == .arrived else { return }
      lists[LocalPath(bytes: Array(file.destination.prefix(file.rootLength))), default: []] +=
        file.destination + [0]
    }
    return paths.map { HookJob(path: $0, sender: sender, files: lists[$0] ?? []) }
  }
}

/// The jobs of all of a home's commands, as `ferry status` shows them.
package struct HookReport: Sendable {
  package struct Hook: Sendable {
    package let path: LocalPath
    package let sender: Device
    /// Seconds since 1970. Nil while it waits.
    package let started: Int64?

    package var state: String { started == nil ? "waiting" : "running" }
  }

  /// Oldest first.
  package var hooks: [Hook] = []
  package var omitted: Int = 0

  package init() {}

  package var json: JSONObject {
    let rows: [JSONObject] = hooks.map { hook in
      let head: JSONObject = ["path": hook.path, "state": hook.state, "started": hook.started]
      return head + hook.sender.peerJSON
    }
    return ["hooks": rows, "hooksOmitted": omitted]
  }
}
