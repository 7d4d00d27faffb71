extension Event {
  /// The objects that `--json` prints for this event. Most events have one object, but `received` has one for
  /// each path and `queueEnded` has none.
  package var jsonLines: [JSONObject] {
    switch self {
    case .ready(let service): return [["event": "ready"] + service.json]
    case .peerFound(let sighting): return [["event": "peer-found"] + sighting.json]
    case .peerLost(let sighting): return [["event": "peer-lost"] + sighting.json]
    case .offer(let transfer): return [Self.line("offer", transfer)]
    case .started(let transfer): return [Self.line("started", transfer)]
    case .progress(let transfer): return [Self.line("progress", transfer)]
    case .waiting(let transfer): return [Self.line("waiting", transfer)]
    case .paused(let transfer): return [Self.line("paused", transfer)]
    case .resumed(let transfer): return [Self.line("resumed", transfer)]
    case .skipped(let transfer, let path, let reason):
      return [Self.result("skipped", transfer, ["path": path, "reason": reason])]
    case .renamed(let transfer, let path, let newName):
      return [Self.result("renamed", transfer, ["path": path, "to": newName])]
    case .delivered(let transfer, let isComplete, let identical):
      let counts: FileCounts = transfer.counts ?? FileCounts(identical: identical)
      return [Self.result("delivered", transfer, ["complete": isComplete] + counts.json)]
    case .received(let transfer, let paths, let text):
      let words: JSONObject = ["text": text, "title": text.flatMap(firstWords)]
      let rest: JSONObject = words + (transfer.counts?.json ?? [:])
      if paths.isEmpty { return [Self.result("received", transfer, rest)] }
      return paths.map { Self.result("received", transfer, ["path": $0] + rest) }
    case .declined(let transfer, let reason):
      // A sender reports a decline as `failed`, so that a script which waits for `delivered` or `failed`
      // ends.
      let name: String = transfer.direction == .outgoing ? "failed" : "declined"
      return [Self.result(name, transfer, ["reason": reason, "declined": true])]
    case .cancelled(let transfer, let reason): return [Self.result("cancelled", transfer, ["reason": reason])]
    case .interrupted(let transfer): return [Self.result("interrupted", transfer, [:])]
    case .failed(let transfer?, let reason): return [Self.result("failed", transfer, ["reason": reason])]
    case .failed(nil, let reason): return [["event": "failed", "reason": reason]]
    case .queue(let queue): return [["event": "queue"] + queue.json]
    case .queueEnded: return []
    case .pairingRequested(let device): return [["event": "pairing-request"] + device.json]
    case .pairingCode(let device, let code): return [["event": "pairing-code", "code": code] + device.json]
    case .paired(let device): return [["event": "paired"] + device.json]
    case .code(let code): return [["event": "code", "code": code]]
    case .visibility(let report): return [report.eventJSON]
    case .notice(let message): return [["event": "notice", "message": message]]
    case .warning(let message): return [["event": "warning", "message": message]]
    case .detail(let message): return [["event": "detail", "message": message]]
    }
  }

  /// Returns the object for an event about a running transfer, which includes its state and rate.
  private static func line(_ name: String, _ transfer: TransferStatus) -> JSONObject {
    ["event": name] + transfer.json
  }

  /// Returns the object for an event about an outcome, which has the members `rest` in place of a state and
  /// rate.
  private static func result(_ name: String, _ transfer: TransferStatus, _ rest: JSONObject) -> JSONObject {
    let head: JSONObject = ["event": name]
    return head + transfer.summary + rest
  }
}

extension Device {
  package var json: JSONObject {
    [
      "id": id.description, "name": name, "kind": id.kind.rawValue, "standing": standing.rawValue,
      "trusted": isTrusted,
    ]
  }

  /// The JSON members that identify this device as the other end of a transfer.
  package var peerJSON: JSONObject { ["peer": label, "peerId": id.description, "trusted": isTrusted] }
}

extension Sighting {
  package var json: JSONObject { device.json + ["nearby": isNearby, "addresses": addresses] }
}

extension TransferStatus {
  package var json: JSONObject {
    let all: JSONObject = summary + ["state": phase.rawValue, "rate": bytesPerSecond, "reason": reason]
    guard let movesAside else { return all }
    return all + ["movesAside": movesAside]
  }

  fileprivate var summary: JSONObject {
    let head: JSONObject = ["transfer": id, "direction": direction.rawValue, "name": name]
    return head + peer.peerJSON + ["bytes": bytes, "total": total, "entries": entryCount, "files": fileCount]
  }
}

extension QueueStatus {
  package var json: JSONObject {
    peer.peerJSON + [
      "direction": direction.rawValue, "items": items, "itemsDone": itemsDone, "bytes": bytes, "total": total,
      "rate": bytesPerSecond, "state": phase.rawValue, "reason": reason,
    ]
  }
}

extension OfferedEntry {
  package var json: JSONObject {
    ["path": path, "size": size, "kind": kind.rawValue, "target": target, "executable": isExecutable]
  }
}

extension ServiceStatus {
  package var json: JSONObject {
    let fixed: JSONObject = [
      "id": id, "name": name, "pid": Int(process), "port": port.map { Int($0) }, "visible": isVisible,
      "visibility": visibility?.json,
      "inbox": inbox, "outbox": outbox,
    ]
    return gateways.sorted { $0.key < $1.key }.reduce(fixed) { $0 + [$1.key: $1.value] }
  }
}

extension BacklogItem {
  package var json: JSONObject {
    ["transfer": id, "name": name, "state": state.rawValue, "reason": reason, "peer": peer]
  }
}

extension StatusReport {
  package var json: JSONObject {
    let unfinished: [JSONObject] = unfinishedSends.map {
      ["transfer": $0.id, "name": $0.name] + $0.peer.peerJSON
    }
    return [
      "event": "status", "running": !services.isEmpty, "services": services.map(\.json),
      "transfers": transfers.map { $0.json + ["carriers": ($0.carriers ?? []).map(\.json)] },
      "transfersOmitted": transfersOmitted, "outbox": backlog.map(\.json), "outboxOmitted": backlogOmitted,
      "pairingRequests": pairingRequests.map(\.json), "hotspotRequests": hotspotRequests.map(\.json),
      "unfinished": unfinished,
      "queues": queues.map(\.json), "paused": isPaused,
    ]
  }
}

extension HistoryRecord {
  package var json: JSONObject {
    let head: JSONObject = ["event": "history", "time": time, "direction": direction.rawValue, "name": name]
    return head + peer.peerJSON + [
      "bytes": bytes, "outcome": outcome.rawValue, "detail": detail, "transfer": transfer, "title": title,
    ]
  }
}
