import Nearby
import NearbyPlatform

/// The typed value of every setting, and the paths of the home's files.
///
/// `Configuration` builds it from the file, the environment and the flags, and the rest of Ferry reads it
/// through `Home.settings`. `Setting.all` maps each configuration key to its property.
package struct Settings: Sendable, Equatable {
  /// What happens to an offer from a device that is neither trusted nor blocked.
  package enum Acceptance: String, Sendable, CaseIterable { case ask, trusted, all }
  /// What happens when the inbox already holds a different file of the same name.
  package enum Conflict: String, Sendable, CaseIterable { case rename, skip, replace }
  /// How outgoing content is compressed. `auto` compresses only when that saves time.
  package enum Codec: String, Sendable, CaseIterable { case auto, off, zstd, deflate }
  /// Whether a transfer uses every local link to a device, or only the fastest.
  package enum Links: String, Sendable, CaseIterable { case all, best }

  package static let defaultPort: UInt16 = 23779

  /// The folder given with `--home` or `FERRY_HOME`, if any.
  package var home: LocalPath?
  package var configFile: LocalPath
  /// The folder that holds the identity, the databases and the control sockets. It may not exist yet.
  package var state: LocalPath
  package var inbox: LocalPath
  package var outbox: LocalPath
  package var sent: LocalPath

  /// The name that other devices see. It has 1 to 63 bytes.
  package var name: String
  /// The port to listen on. Zero picks any free port.
  package var port: UInt16 = Settings.defaultPort
  /// The names of the network interfaces to use. An empty list means every interface.
  package var interfaces: [String] = []
  package var links: Links = .all
  /// Whether the receivers of one send pass its content on to each other. The setting applies both when this
  /// device sends and when it receives.
  package var relay: Bool = true
  package var direct: Direct = .ask

  package var accept: Acceptance = .ask
  package var onConflict: Conflict = .rename
  /// Whether each device's transfers go to a folder of its own in the inbox.
  package var bySender: Bool = false
  /// The number of bytes that incoming transfers must leave free on their disk, if there is such a limit.
  package var keepFree: Int64?
  /// Whether this device advertises nothing, so that others can reach it only by its address.
  package var hidden: Bool = false
  /// The shell command to run after each item arrives.
  package var onReceive: String?
  /// How long a file that an incoming item has displaced stays in `Replaced`. Nil means for ever.
  package var keepReplaced: Duration?
  /// Whether Ferry shows desktop notifications.
  package var notify: Bool = true
  /// How long the staged content of an unfinished transfer is kept before it is discarded.
  package var partialExpiry: Duration = .seconds(7 * 86400)

  /// The most bytes a second for all outgoing transfers together. Nil means no limit.
  package var limit: Int64?
  package var compression: Codec = .auto
  /// The device or group that gets the outbox items which are not in an `@NAME` folder.
  package var to: String?
  /// How long `ferry send` keeps retrying while the device is unreachable.
  package var timeout: Duration = .seconds(30)
  /// How long delivered items stay in Sent. Nil means for ever.
  package var keepSent: Duration?
  package var outboxRules = OutboxRules()

  /// Whether the service serves the page from its start.
  package var web: Bool = false
  package var webPort: UInt16 = 23780
  package var localsend: Bool = false
  package var localsendPort: UInt16 = 53317
  package var localsendPIN: String?

  /// The server through which two devices on different networks find each other. Only a code and the rule
  /// `--anywhere` make Ferry contact it, or the relay.
  package var mailboxServer = MailboxURL(
    isSecure: false, address: Address(host: "relay.magic-wormhole.io", port: 4000), path: "/v1")
  /// The relay that carries the bytes when two such devices cannot connect directly.
  package var transitServer = Address(host: "transit.magic-wormhole.io", port: 4001)

  /// The file that holds this device's key and certificate.
  package var identity: LocalPath { state.appending("identity.pem") }
  /// The file that holds the known devices and the history.
  package var storeFile: LocalPath { state.appending("ferry.db") }

  /// Creates the default settings for `--home`, with every file and folder inside `home`.
  package init(home: LocalPath, name: String) {
    self.init(folders: home, configuration: home, state: home.appending("state"), name: name)
    self.home = home
  }

  /// Creates the default settings. `folders` is the parent of Inbox, Outbox and Sent, and `configuration` is
  /// the folder of `config.json`.
  init(folders: LocalPath, configuration: LocalPath, state: LocalPath, name: String) {
    configFile = configuration.appending("config.json")
    self.state = state
    inbox = folders.appending("Inbox")
    outbox = folders.appending("Outbox")
    sent = folders.appending("Sent")
    self.name = name
  }
}
