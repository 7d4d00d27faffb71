import FerryKit
import Nearby
import NearbyPlatform

/// The listeners of one TCP port, for the page and for LocalSend. There is one for all interfaces, or one for
/// each named interface that exists.
///
/// A listener belongs to an interface's index, which changes when the interface is removed and made again. So
/// the owner must call `update` after each change of network, and `close` last.
final class PortListeners: Sendable {
  /// Returns the listeners that other commands hold on a port and are willing to share.
  typealias Lender = @Sendable (_ port: UInt16) async -> [SharedSocket]

  private struct Listener {
    let socket: SharedSocket
    let accepting = TaskQueue()
  }

  private struct State {
    /// The port's number, or nil before `open` and after `close`.
    var port: UInt16?
    /// The listeners by interface index. The listener for all interfaces has the index 0.
    var listeners: [UInt32: Listener] = [:]
  }

  private let names: [String]
  private let state = Locked<State>(State())
  private let changing = TaskLock()
  private let lender: Lender
  private let admit: @Sendable (SharedSocket) -> Void

  /// Creates an object that does not listen yet. An empty list of `interfaces` means all. `admit` gets each
  /// new connection.
  init(
    interfaces: [String], borrowingFrom lender: @escaping Lender = { _ in [] },
    admit: @escaping @Sendable (SharedSocket) -> Void
  ) {
    names = interfaces
    self.lender = lender
    self.admit = admit
  }

  var sockets: [SharedSocket] { state.withLock { $0.listeners.values.map(\.socket) } }

  /// Starts to listen on `port`, or on a free port if it is 0, and returns the port's number. After a failure
  /// nothing listens, and another port may be tried.
  func open(on port: UInt16) async throws -> UInt16 {
    do {
      state.withLock { $0.port = port }
      try await update()
      return try state.withLock { state in
        // The first listener chooses a free port. If no named interface exists yet, there is no listener.
        if state.port == 0 { state.port = try Self.freePort() }
        return state.port ?? port
      }
    } catch {
      await close()
      throw error
    }
  }

  /// Closes the listeners of interfaces that have gone, and listens on those that have appeared.
  func update() async throws {
    try await changing.holding {
      guard let port = state.withLock({ $0.port }) else { return }
      let wanted: [(name: String?, index: UInt32)] =
        names.isEmpty
        ? [(nil, 0)] : NetworkInterface.all().filter { names.contains($0.name) }.map { ($0.name, $0.index) }
      await closeListeners { index in !wanted.contains { $0.index == index } }
      for (name, index) in wanted where state.withLock({ $0.listeners[index] == nil }) {
        try await listen(on: state.withLock { $0.port } ?? port, device: name, index: index)
      }
    }
  }

  func close() async {
    // The work runs in its own task, because the port must close even if the caller is cancelled.
    _ = await Task {
      try await changing.holding {
        state.withLock { $0.port = nil }
        await closeListeners { _ in true }
      }
    }.result
  }

  private func listen(on port: UInt16, device: String?, index: UInt32) async throws {
    func bind() throws { try add(at: index) { try SharedSocket(listeningOn: port, device: device) } }
    do {
      try bind()
    } catch let error as SystemError where error.isPortTaken {
      // If nobody lends the listener, the command that had it may have just ended, so binding is tried again.
      guard let borrowed = await lender(port).first(where: { $0.interfaceIndex == index }) else {
        return try bind()
      }
      try add(at: index) { borrowed }
    }
  }

  /// Starts to accept on the socket that `make` returns. It is made under the lock, so that a command which
  /// finds the port taken by this one also gets the socket when it asks.
  private func add(at index: UInt32, _ make: () throws -> SharedSocket) throws {
    try state.withLock { state in
      let socket: SharedSocket = try make()
      let listener = Listener(socket: socket)
      state.listeners[index] = listener
      state.port = socket.localPort
      listener.accepting.add { [admit] in
        while let connection = await nextClient(from: socket.accept) { admit(connection) }
      }
    }
  }

  private func closeListeners(where isUnwanted: (UInt32) -> Bool) async {
    let removed: [Listener] = state.withLock { state in
      state.listeners.keys.filter(isUnwanted).compactMap { state.listeners.removeValue(forKey: $0) }
    }
    for listener in removed { await listener.accepting.stop() }
  }

  private static func freePort() throws -> UInt16 { try SharedSocket(listeningOn: 0, device: "lo").localPort }
}

/// Returns the next client from `accept`, or nil once the task is cancelled. A failed accept is retried after
/// a delay, so a client stays in the listen queue while this process is out of descriptors.
func nextClient<Client>(from accept: () async throws -> Client) async -> Client? {
  try? await retrying(under: RetryPolicy()) { _ in
    do {
      return try await accept()
    } catch {
      throw NearbyError(.interrupted, "\(error)")
    }
  }
}
