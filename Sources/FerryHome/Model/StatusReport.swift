import NearbyPlatform

/// A description of one running command, for the `ready` event and `ferry status`.
package struct ServiceStatus: Hashable, Sendable, Codable {
  package let id: String
  package let name: String
  package let process: Int32
  /// The port that the command listens on, or nil if it does not listen.
  package var port: UInt16?
  /// Whether strangers can discover this device on at least one network.
  package var isVisible: Bool = false
  /// The device's visibility on each network, or nil if the command does not listen.
  package var visibility: VisibilityReport?
  package var inbox: LocalPath?
  /// The one device that `ferry receive CODE` receives from. That command has no `inbox`, because other
  /// commands take a service with an inbox for the one that any device can reach.
  package var soleSender: DeviceID?
  package var outbox: LocalPath?
  /// The gateways that the command serves, each with where to reach it. For example, `web` maps to the page's
  /// URL.
  package var gateways: [String: String] = [:]

  package init(id: String, name: String, process: Int32) {
    self.id = id
    self.name = name
    self.process = process
  }
}

/// An item in the outbox that is not being transferred, with the reason, for `ferry status`.
package struct BacklogItem: Hashable, Sendable, Codable {
  /// What will happen to an outbox item that is not being transferred.
  package enum State: String, Sendable, Codable {
    /// The item will be sent without any action by the user.
    case waiting
    /// The item is never sent.
    case ignored
    /// The item is not sent until it changes or `ferry resume` names it.
    case held
  }

  package static let pausedReason: String = "paused"

  package let id: String
  /// The item's path relative to the outbox, escaped for printing.
  package let name: String
  package let state: State
  package let reason: String
  /// The name of the device that the item is for, or nil if that is not known.
  package let peer: String?
  /// Whether the item was put in the outbox before its device was trusted. Such an item is sent only after
  /// the user confirms it.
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

/// The combined status of all running commands of one home. `ControlClient` merges it from the commands'
/// answers, and `ferry status` prints it.
package struct StatusReport: Sendable, Codable {
  /// The running commands. The list is empty when Ferry is not running.
  package var services: [ServiceStatus] = []
  package var transfers: [TransferStatus] = []
  /// The number of further transfers that are not in `transfers`.
  package var transfersOmitted: Int = 0
  package var backlog: [BacklogItem] = []
  package var backlogOmitted: Int = 0
  package var pairingRequests: [Device] = []
  /// The devices that wait for this device's consent to a hotspot.
  package var hotspotRequests: [Device] = []
  /// The sends that were interrupted. Each resumes when the same `ferry send` is run again.
  package var unfinishedSends: [TransferStatus] = []
  /// The drops that have not finished.
  package var queues: [QueueStatus] = []
  /// Whether `pause --all` is in force.
  package var isPaused: Bool = false
  /// The devices that `pause --to` has paused.
  package var pausedDevices: [Device] = []
  /// The devices that `resume --to` has exempted from `pause --all`.
  package var exemptDevices: [Device] = []

  package init() {}
}
