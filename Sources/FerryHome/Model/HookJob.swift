import NearbyPlatform
import NearbyWire

/// One pending run of the `on-receive` command, for one item that has arrived. `HookQueue` stores the job
/// until it has run.
package struct HookJob: Sendable {
  /// The path of the top-level item in the inbox.
  package let path: LocalPath
  package let sender: Device
  /// The paths of the item's files that arrived. Each path ends with a NUL, the only byte that a path cannot
  /// contain.
  package let files: [UInt8]
  /// The job's row number in the `hooks` table, or nil if the job was not read from that table.
  var number: Int64?

  /// Returns the environment variables for the `on-receive` command. `list` is the path of a file that holds
  /// `files`.
  package func variables(list: LocalPath?) -> [String: [UInt8]] {
    [
      "FERRY_PATH": path.bytes, "FERRY_FILES": list?.bytes ?? [], "FERRY_SENDER": Array(sender.label.utf8),
      "FERRY_SENDER_ID": Array(sender.id.description.utf8),
      "FERRY_SENDER_TRUSTED": Array((sender.isTrusted ? "1" : "0").utf8),
    ]
  }

  /// Returns one job for each of `paths`, the top-level items of a transfer.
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

/// The waiting and running `on-receive` jobs of all of a home's commands, for `ferry status`.
package struct HookReport: Sendable {
  /// One waiting or running `on-receive` job.
  package struct Hook: Sendable {
    package let path: LocalPath
    package let sender: Device
    /// When the job started, in seconds since 1970. It is nil while the job is waiting.
    package let started: Int64?

    package var state: String { started == nil ? "waiting" : "running" }
  }

  /// The listed jobs, oldest first.
  package var hooks: [Hook] = []
  /// The number of further jobs that are not in `hooks`.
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
