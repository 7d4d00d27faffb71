import NearbyPlatform

/// One running command.
package struct ServiceStatus: Hashable, Sendable, Codable {
  package let id: String
  package let name: String
  package let process: Int32
  /// Nil unless it listens.
  package var port: UInt16?
  /// Whether strangers see it on any network.
  package var isVisible: Bool = false
  /// Nil unless it listens.
  package var visibility: VisibilityReport?
  package var inbox: LocalPath?
  package var outbox: LocalPath?
  /// What else it serves, such as `web` with its link.
  package var gateways: [String: String] = [:]

  package init(id: String, name: String, process: Int32) {
    self.id = id
    self.name = name
    self.process = process
  }
}

/// Something in the outbox that is not being transferred.
package struct BacklogItem: Hashable, Sendable, Codable {
  package enum State: String, Sendable, Codable {
    /// It will go by itself.
    case waiting
    /// It is never sent.
    case ignored
    /// It stays until it changes or `ferry resume` names it.
    case held
  }

  package static let pausedReason: String = "paused"

  package let id: String
  /// Printable, relative to the outbox.
  package let name: String
  package let state: State
  package let reason: String
  /// The name of the device it is for, if that is known.
  package let peer: String?
  /// It was dropped before its device was known, and goes there only if the user says so.
  package var isUnconfirmed: Bool = false

  package var isPaused: Bool { state == .waiting && reason == Self.pausedReason }

  package init(id: String, name: String, state: State, reason: String, peer: String? = nil) {
    self.id = id
    self.name = name
    self.state = state
    self.reason = reason
    self.peer = peer
  }
}

/// What `ferry status` shows: every running command of one home together.
package struct StatusReport: Sendable, Codable {
  /// Empty when nothing runs.
  package var services: [ServiceStatus] = []
  package var transfers: [TransferStatus] = []
  /// How many more transfers there are than listed.
  package var transfersOmitted: Int = 0
  package var backlog: [BacklogItem] = []
  package var backlogOmitted: Int = 0
  package var pairingRequests: [Device] = []
  /// Each was interrupted, and resumes when the same `ferry send` is run again.
  package var unfinishedSends: [TransferStatus] = []
  /// Those that are not done.
  package var queues: [QueueStatus] = []
  /// Whether `pause --all` is in force.
  package var isPaused: Bool = false
  /// The devices for which `pause --to` is.
  package var pausedDevices: [Device] = []
  /// The devices that `resume --to` has taken out of `pause --all`.
  package var exemptDevices: [Device] = []

  package init() {}
}
