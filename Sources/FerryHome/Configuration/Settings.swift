import NearbyPlatform

/// Every choice that steers a command, after flags, environment and configuration file were merged.
package struct Settings: Sendable, Equatable {
  /// What happens to an offer from a device that is neither trusted nor blocked.
  package enum Acceptance: String, Sendable, CaseIterable { case ask, trusted, all }
  /// What happens when the inbox already holds a different file of the same name.
  package enum Conflict: String, Sendable, CaseIterable { case rename, skip, replace }
  package enum Codec: String, Sendable, CaseIterable { case auto, off, zstd, deflate }
  /// Whether a transfer uses every local link to a device, or only the fastest.
  package enum Links: String, Sendable, CaseIterable { case all, best }

  package static let defaultPort: UInt16 = 23779

  /// The folder given with `--home` or `FERRY_HOME`, if any.
  package var home: LocalPath?
  package var configFile: LocalPath
  /// The folder of the identity, the databases and the control socket. It may not exist yet.
  package var state: LocalPath
  package var inbox: LocalPath
  package var outbox: LocalPath
  package var sent: LocalPath

  /// The label other devices see: 1 to 63 bytes.
  package var name: String
  /// Zero picks any free port.
  package var port: UInt16 = Settings.defaultPort
  /// Empty means every interface.
  package var interfaces: [String] = []
  package var links: Links = .all
  /// Whether the receivers of one send pass it on to each other, as their sender and as one of them.
  package var relay: Bool = true

  package var accept: Acceptance = .ask
  package var onConflict: Conflict = .rename
  /// Whether each device's transfers go to a folder of its own in the inbox.
  package var bySender: Bool = false
  /// The bytes that arrivals must leave free on their disk.
  package var keepFree: Int64?
  package var hidden: Bool = false
  /// A shell command, run after each arrival.
  package var onReceive: String?
  /// How long what an arrival has displaced stays in `Replaced`. Nil is for ever.
  package var keepReplaced: Duration?
  package var notify: Bool = true
  /// How long an abandoned partial transfer is kept.
  package var partialExpiry: Duration = .seconds(7 * 86400)

  /// Bytes a second, for all outgoing transfers together.
  package var limit: Int64?
  package var compression: Codec = .auto
  /// Where loose items of the outbox go.
  package var to: String?
  /// How long `send` goes on without a reachable peer.
  package var timeout: Duration = .seconds(30)
  /// How long delivered items stay in Sent. Nil is for ever.
  package var keepSent: Duration?
  package var outboxRules = OutboxRules()

  package var web: Bool = false
  package var webPort: UInt16 = 23780
  package var localsend: Bool = false
  package var localsendPort: UInt16 = 53317
  package var localsendPIN: String?

  /// The file that holds this device's key and certificate.
  package var identity: LocalPath { state.appending("identity.pem") }
  /// The file that holds the known devices and the history.
  package var storeFile: LocalPath { state.appending("ferry.db") }

  /// The defaults, with everything inside `home`.
  package init(home: LocalPath, name: String) {
    self.init(folders: home, configuration: home, state: home.appending("state"), name: name)
    self.home = home
  }

  init(folders: LocalPath, configuration: LocalPath, state: LocalPath, name: String) {
    configFile = configuration.appending("config.json")
    self.state = state
    inbox = folders.appending("Inbox")
    outbox = folders.appending("Outbox")
    sent = folders.appending("Sent")
    self.name = name
  }
}
