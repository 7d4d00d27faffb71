import Nearby
import NearbyBluetooth
import NearbyPlatform

/// One device's stored state: its settings, its key and its databases.
///
/// Nearly every command opens a `Home` first, and several processes may use the same home at once. Any thread
/// may use it. The settings are behind a lock, because `ferry reload` replaces them.
package final class Home: Sendable {
  package let identity: Identity
  package let store: Store
  package let visibility: VisibilityStore
  private let currentSettings: Locked<Settings>

  /// Opens the home that `settings` describes, and creates its state folder, key and database if they are
  /// missing.
  package init(_ settings: Settings) async throws {
    currentSettings = Locked(settings)
    let storeFile: LocalPath = settings.storeFile
    try await onBlockingThreads {
      // Only the state folder is private. Its parents, such as a new `--home`, get the usual permissions.
      _ = try Directory(creating: settings.state.parent)
      let state = try Directory(creating: settings.state, permissions: 0o700)
      func has(_ file: LocalPath) throws -> Bool { try state.status(of: file.name) != nil }
      // Trusted devices without a key mean that the key was lost. The key is checked twice, because another
      // command may have created it and trusted a device in between.
      if try !has(settings.identity), try has(storeFile), try !Store(at: storeFile).trusted.isEmpty,
        try !has(settings.identity)
      {
        Provenance.noteLostKey(in: settings)
      }
    }
    // The key and the store load in parallel. Each takes a millisecond or two, which matters to a short
    // command.
    async let identity: Identity = onBlockingThreads { try Identity.stored(at: settings.identity) }
    store = try await onBlockingThreads { try Store(at: storeFile) }
    self.identity = try await identity
    visibility = try await onBlockingThreads { [id = self.identity.id, store] in
      try VisibilityStore(at: settings.state.appending("visibility.db"), ownID: id, store: store)
    }
  }

  package var id: PeerID { identity.id }

  /// The settings in force. In a service, `ferry reload` may change them between two reads.
  package var settings: Settings { currentSettings.withLock { $0 } }

  /// Replaces the settings in force after a reload.
  package func adopt(_ settings: Settings) { currentSettings.withLock { $0 = settings } }

  /// The path of the database in which the receiver records incoming items. It is outside the inbox, which
  /// may be on a network or FAT file system, be full, or be deleted while Ferry runs.
  package var journal: LocalPath { settings.state.appending("journal.db") }
  /// The folder that holds the control sockets of the running commands.
  package var controlFolder: LocalPath { settings.state.appending("control") }
  package var provenance: Provenance { Provenance(settings: settings, id: id) }

  /// Returns the warnings to print before a command starts. A new key or machine is reported only once for
  /// the home.
  package func takeWarnings() async -> [String] {
    await onBlockingThreads { provenance.takeChanges().map { "\($0.summary). \($0.remedy)" } }
      + (doubtAboutRecipient.map { [$0] } ?? [])
  }

  /// A warning if the setting `to` resembles a misspelt name of a trusted device or a group. Any other
  /// unknown value gives nil, because it may be a host name.
  package var doubtAboutRecipient: String? {
    guard let to = settings.to, (try? store.find(to)) == nil, store.devices.group(named: to) == nil else {
      return nil
    }
    let suggestion: String = store.trusted.suggestion(for: to)
    return suggestion.isEmpty
      ? nil : "\"to\" is \"\(printable(to))\", which is no trusted device.\(suggestion)"
  }

  /// Returns the configuration of a `Node` that represents this device. All strangers share one memory budget
  /// on that node, and `presence` decides who may learn the device's name.
  package func nodeConfiguration(
    service: ServiceType, trust: TrustPolicy = .any, presence: Presence, media: [any Medium] = []
  ) -> Node.Configuration {
    var configuration = Node.Configuration(
      service: service, name: settings.name, identity: identity, interfaces: settings.interfaces, trust: trust
    )
    configuration.media = media
    if settings.interfaces.isEmpty {
      configuration.useBluetooth(
        with: BluetoothPrivacy(
          for: configuration, keys: { [visibility] in visibility.tagKeys },
          waitUntilLooking: presence.waitUntilLooking))
    }
    configuration.usesOnlyBestLink = settings.links == .best
    configuration.isStranger = { [store] in !store.device(DeviceID($0), calling: "").isTrusted }
    // Whoever comes through a wormhole is paired, or was given a code.
    configuration.revealsName = {
      $1.mediumPlace?.medium == Address.wormhole || presence.isOpen(to: $0, at: $1)
    }
    return configuration
  }
}
