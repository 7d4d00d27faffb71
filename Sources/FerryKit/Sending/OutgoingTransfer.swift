import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// One resource on its way to one device, through as many attempts as it takes.
struct OutgoingTransfer: Sendable {
  /// A connection on a LAN takes far less, so a short wait is not worth a message.
  private static let silentWait: Duration = .seconds(1)

  /// How long a user waits without a reachable device. Nil for the outbox, which waits for ever.
  var patience: Duration?
  /// Whether another attempt can start from the beginning of the source. A stream that was read cannot.
  var canRepeat: @Sendable () -> Bool = { true }
  /// Reads a changed source anew.
  var rescan: (@Sendable (Resource) async throws -> Resource)?

  private let resource: Resource
  private let destination: Destination
  private let options: SendOptions
  private let connections: Connections
  private let tracked: TrackedTransfer
  /// What it is waiting for, which the user is told if that lasts.
  private let delay: Watched<String> = Watched("waiting for the device to appear")

  /// `resource` must have been scanned. It shows in `ferry status` from now until `run` returns.
  init(
    _ resource: Resource, to destination: Destination, options: SendOptions, connections: Connections,
    transfers: TransferRegistry
  ) {
    self.resource = resource
    self.destination = destination
    self.options = options
    self.connections = connections
    tracked = transfers.begin(
      .outgoing, name: resource.name, peer: destination.device, total: resource.totalBytes,
      entryCount: resource.entries.count)
  }

  /// Ends `run` with `NearbyError.Code.cancelled`. The receiver is told, and discards what it has.
  func cancel(because reason: String) { tracked.steer(.cancel, reason: reason) }

  /// Reports every outcome as an event before it returns or throws.
  func run() async throws -> Receipt {
    do {
      let receipt: Receipt = try await alongside(tellOfDelays, do: persevere)
      await tracked.end(.delivered(receipt))
      return receipt
    } catch {
      // Where nobody waits, an item that the receiver cannot store has only given up its turn.
      if patience == nil, [.noRoom, .unwritable].contains(Setback(error)) { await tracked.end(.interrupted) }
      await tracked.end(with: error)
      if case .cancelled(let reason) = tracked.state.value.ending { throw NearbyError(.cancelled, reason) }
      throw error
    }
  }

  private func persevere() async throws -> Receipt {
    var resource: Resource = resource
    return try await retrying(under: RetryPolicy(patience: patience, at: .now)) { policy in
      // Nobody is waiting for a paused transfer, so its time cannot run out.
      if tracked.isPaused {
        try await tracked.waitWhilePaused()
        policy.renewPatience(at: .now)
      }
      do {
        return try await attempt(resource, connectingUntil: policy.deadline)
      } catch {
        if tracked.isPaused { policy.renewPatience(at: .now) }
        policy.noteProgress(to: tracked.status.bytes)
        guard Setback(error).isPassing, !canRepeat() else { throw error }
        throw FerryError(.failed, "a stream cannot be resumed, and this one broke off: \(error)")
      }
    } rest: { error, pause in
      if Setback(error) == .sourceChanged, let rescan {
        tracked.wait(because: "\(error) Starting over.")
        resource = try await rescan(resource)
        tracked.state.update {
          ($0.status.total, $0.status.entryCount) = (resource.totalBytes, resource.entries.count)
        }
        return
      }
      delay.set(error is Absence ? "\(error)" : "")
      if let error = error as? NearbyError {
        tracked.wait(because: error.message, topic: error.code.description)
      }
      try await tracked.unlessCancelled {
        try await connections.directory.rest(after: error, for: pause, seeking: destination)
      }
    }
  }

  private func attempt(_ resource: Resource, connectingUntil deadline: ContinuousClock.Instant?) async throws
    -> Receipt
  {
    let lease: Connections.Lease = try await tracked.unlessCancelled {
      try await connections.lease(to: destination, until: deadline)
    }
    defer { lease.release() }
    // A device that was named by its ID has had no name until now.
    tracked.state.update {
      if $0.status.peer.standing == .stranger { $0.status.peer.name = lease.connection.device.name }
    }
    delay.set("waiting to be accepted")
    return try await lease.connection.send(resource, options: options, as: tracked)
  }

  @Sendable private func tellOfDelays() async throws {
    for await reason in delay.changes(of: { $0 }) where !reason.isEmpty {
      let change: Void? = try await within(Self.silentWait) { try await delay.wait { $0 != reason } }
      if change == nil { tracked.wait(because: reason, unlessStarted: true) }
    }
  }
}
