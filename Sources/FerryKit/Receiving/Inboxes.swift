import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Chooses and opens the folder in which each device's transfers arrive: the main inbox, a subfolder for that
/// sender, or the folder that the device's rule names. `InboxService` owns it.
///
/// A stranger never writes to a folder that contains a trusted device's own inbox.
final class Inboxes: Sendable {
  private struct State {
    var main: Inbox
    /// Whether each sender gets its own subfolder of the main inbox.
    var isBySender: Bool
    /// Every inbox opened so far, keyed by its configured path. An inbox that falls out of use stays listed,
    /// so that its partial transfers still expire.
    var opened: [LocalPath: Inbox]
  }

  private let store: Store
  private let senders: SenderNotes
  private let state: Locked<State>

  init(_ home: Home, warn: @escaping @Sendable (String) -> Void) async throws {
    let settings: Settings = home.settings
    let main = try await Inbox(at: settings.inbox, journal: home.journal, observer: nil, warn: warn)
    await onBlockingThreads { if let problem = main.absence { warn(problem) } }
    main.keepFree(settings.keepFree ?? 0)
    store = home.store
    senders = try await onBlockingThreads {
      try SenderNotes(at: settings.state.appending("senders.db"), warn: warn)
    }
    state = Locked(State(main: main, isBySender: settings.bySender, opened: [settings.inbox: main]))
  }

  var main: Inbox { state.withLock { $0.main } }

  /// Returns the stored notes on which folders belong to `sender`. A reinstalled device keeps the folders of
  /// its former keys.
  func notes(on sender: Device) -> SenderNotes.Sender {
    senders.sender(Array(sender.id.text.utf8), formerly: sender.formerKeys.map { Array($0.text.utf8) })
  }

  /// Switches to the inbox that `settings` names. Running transfers finish in the old inbox. If the new inbox
  /// cannot be opened, the call throws and changes nothing.
  func adopt(_ settings: Settings) async throws {
    let main: Inbox = try await open(settings.inbox)
    main.keepFree(settings.keepFree ?? 0)
    state.withLock {
      $0.main = main
      $0.isBySender = settings.bySender
    }
  }

  /// Returns the inbox for `sender`'s transfers. A sender's subfolder is created only when something is
  /// accepted into it.
  func inbox(for sender: Device) async throws -> Inbox {
    if let own = sender.rules.inbox { return try await open(own) }
    let (main, isBySender): (Inbox, Bool) = state.withLock { ($0.main, $0.isBySender) }
    if !isBySender, sender.isTrusted { return main }
    return await onBlockingThreads {
      // If the main inbox contains a device's own inbox, a stranger gets a subfolder too. Otherwise the
      // stranger could send a folder whose name merges with that inbox.
      guard isBySender || holdsOwnInbox(main) else { return main }
      return main.subfolder(SenderFolder.path(for: sender).map { Array($0.utf8) })
    }
  }

  /// Discards the staged data of `items` in every inbox, and returns the items that were committed already.
  /// Data that cannot be discarded expires later.
  func discardPartials(_ items: [(id: ResourceID, version: UInt128)], from sender: DeviceID) async -> Set<
    ResourceID
  > {
    guard let peer = sender.peerID else { return [] }
    var tooLate: Set<ResourceID> = []
    for inbox in await all() {
      tooLate.formUnion((try? await inbox.discardPartials(items, from: peer)) ?? [])
    }
    return tooLate
  }

  func removePartials(olderThan age: Duration) async {
    for inbox in await all() { await inbox.removePartials(olderThan: age) }
  }

  /// The inboxes that rules assign to single devices.
  private var ownPaths: [LocalPath] { store.devices.compactMap(\.rules.inbox) }

  /// Returns whether any device's own inbox lies inside `inbox`. The call blocks.
  private func holdsOwnInbox(_ inbox: Inbox) -> Bool {
    ownPaths.contains { path in
      let own: LocalPath = (try? path.resolved()) ?? path
      return own != inbox.path && own.components.starts(with: inbox.path.components)
    }
  }

  private func all() async -> [Inbox] {
    // Errors are ignored: nothing can be removed from an inbox that cannot be opened, and its next transfer
    // reports the cause.
    for path in ownPaths { _ = try? await open(path) }
    return state.withLock { Array($0.opened.values) }
  }

  private func open(_ path: LocalPath) async throws -> Inbox {
    if let known = state.withLock({ $0.opened[path] }) { return known }
    let inbox: Inbox = try await main.sibling(at: path)
    state.withLock { $0.opened[path] = inbox }
    return inbox
  }
}
