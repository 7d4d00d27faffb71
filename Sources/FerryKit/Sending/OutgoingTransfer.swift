import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// One resource on its way to one device, through as many attempts as it takes.
struct OutgoingTransfer: Sendable {
  /// How long a user waits without a reachable device. Nil for the outbox, which waits for ever.
  var patience: Duration?
  /// Whether another attempt can start from the beginning of the source. A stream that was read cannot.
  var canRepeat: @Sendable () -> Bool = { true }
  /// Reads a changed source anew. Without it, a change ends the delivery.
  var rescan: (@Sendable () async throws -> Resource)?

  /// The receiver has had no room for it for a while. It should let other items go, and be read anew.
  struct Stalled: Error, CustomStringConvertible {
    let description: String
  }

  private static let passingFailures: Set<NearbyError.Code> = [
    .connectionLost, .notConnected, .closed, .interrupted, .unreachable, .timedOut, .untrusted, .noSpace,
    .storage,
  ]
  /// A connection on a LAN takes far less, so a short wait is not worth a message.
  private static let silentWait: Duration = .seconds(1)

  private let resource: Resource
  private let destination: Destination
  private let courier: Courier
  private let hasConnected: Watched<Bool> = Watched(false)

  /// `resource` must have been scanned.
  init(_ resource: Resource, to destination: Destination, by courier: Courier) {
    self.resource = resource
    self.destination = destination
    self.courier = courier
  }

  /// Reports every outcome as an event before it returns or throws.
  func run() async throws -> Receipt {
    let tracked: TrackedTransfer = courier.service.transfers.begin(
      .outgoing, name: resource.name, peer: destination.device, total: resource.totalBytes,
      entryCount: resource.entries.count)
    do {
      let receipt: Receipt = try await persevere(tracked)
      await tracked.end(with: receipt)
      return receipt
    } catch {
      if error is Stalled { tracked.endInterrupted() }
      await tracked.end(with: error)
      if let reason = tracked.state.value.cancellation { throw NearbyError(.cancelled, reason) }
      try Task.checkCancellation()
      throw error
    }
  }

  private func persevere(_ tracked: TrackedTransfer) async throws -> Receipt {
    var resource: Resource = resource
    var rescans: Int = 0
    var storageFailures: Int = 0
    var furthest: Int64 = 0
    var stuckSince: ContinuousClock.Instant?
    var backoff: Backoff = Backoff(
      upTo: patience == nil ? KitLimits.longestRetry : KitLimits.longestAttendedRetry)
    while true {
      do {
        return try await attempt(resource, tracked)
      } catch let error as FerryError where error.status == .unreachable && tracked.isPaused {
        // Nobody is waiting for a paused transfer, so its time cannot run out.
        continue
      } catch let error as NearbyError where !tracked.isCancelled && !Task.isCancelled {
        if error.code == .sourceChanged, let rescan, rescans < KitLimits.rescans {
          rescans += 1
          tracked.wait(because: "\(error) Starting over.")
          resource = try await rescan()
          let (total, count): (Int64?, Int) = (resource.totalBytes, resource.entries.count)
          tracked.state.update { ($0.status.total, $0.status.entryCount) = (total, count) }
          continue
        }
        guard Self.passingFailures.contains(error.code) else { throw error }
        guard canRepeat() else {
          throw FerryError(.failed, "a stream cannot be resumed, and this one broke off: \(error)")
        }
        let isRefusedByDisk: Bool = error.code == .noSpace || error.code == .storage
        stuckSince = isRefusedByDisk && tracked.status.bytes <= furthest ? stuckSince ?? .now : nil
        if patience == nil, let stuckSince, .now - stuckSince > KitLimits.stalledTime {
          throw Stalled(description: error.message)
        }
        // A full disk is soon mended. A user should not sit waiting for an inbox that cannot be written.
        storageFailures += error.code == .storage && patience != nil ? 1 : 0
        guard storageFailures < KitLimits.attendedStorageFailures else { throw error }
        tracked.wait(because: error.message, topic: error.code.description)
        // Only new ground earns quick retries. A failure that recurs at one spot must slow down.
        if tracked.status.bytes > furthest { backoff.reset() }
        furthest = max(furthest, tracked.status.bytes)
        try await rest(for: backoff.next(), tracked)
      }
    }
  }

  private func attempt(_ resource: Resource, _ tracked: TrackedTransfer) async throws -> Receipt {
    try await tracked.waitWhilePaused()
    return try await courier.withLink(to: destination, isAttended: patience != nil) { link in
      let line: Dialer.Line =
        if let line = link.openLine { line } else { try await waitForLine(link, tracked) }
      hasConnected.set(true)
      if tracked.isCancelled { throw NearbyError(.cancelled, "cancelled") }
      switch line {
      case .native(let call):
        let peer: Device = courier.service.home.store.device(call.peer)
        tracked.state.update { $0.status.peer = peer }
        return try await awaitingAnswer(tracked) {
          try await tracked.attempt {
            try await call.session.send(resource, to: call.peer, options: courier.options, transfer: $0)
          }
        }
      case .foreign(let route, let address):
        return try await unlessCancelled(tracked) {
          try await send(resource, by: route, to: address, link, tracked)
        }
      }
    }
  }

  private func send(
    _ resource: Resource, by route: any Transport, to address: String, _ link: Link, _ tracked: TrackedTransfer
  ) async throws -> Receipt {
    try await link.alone {
      do {
        return try await awaitingAnswer(tracked) {
          try await route.deliver(
            resource, to: destination.device.id, at: address, transfer: tracked, limit: courier.options.limit)
        }
      } catch {
        // There is no standing connection whose end would tell us that the device has gone.
        link.retire()
        throw error
      }
    }
  }

  /// Says so if the other side is slow to take the offer.
  private func awaitingAnswer(_ tracked: TrackedTransfer, _ send: () async throws -> Receipt) async throws
    -> Receipt
  {
    try await alongside {
      try await Task.sleep(for: Self.silentWait)
      tracked.wait(because: "waiting to be accepted", unlessStarted: true)
    } do: {
      try await send()
    }
  }

  private func waitForLine(_ link: Link, _ tracked: TrackedTransfer) async throws -> Dialer.Line {
    try await alongside {
      try await Task.sleep(for: Self.silentWait)
      for await obstacle in link.dialer.obstacle.values {
        tracked.wait(because: obstacle.impostor ?? "waiting for the device to appear")
      }
    } do: {
      try await unlessCancelled(tracked) {
        try await link.dialer.bounded(by: patience, mayBeRestarting: hasConnected.value) {
          try await link.line()
        }
      }
    }
  }

  /// Pauses, but not past a sign of life from the device.
  private func rest(for pause: Duration, _ tracked: TrackedTransfer) async throws {
    let directory: PeerDirectory = courier.service.directory
    let cue: PeerDirectory.Cue = directory.cue(for: destination.device.id)
    _ = try await unlessCancelled(tracked) {
      try await within(pause) {
        try await directory.wait { directory.cue(for: destination.device.id) != cue }
      }
    }
  }

  private func unlessCancelled<Result: Sendable>(
    _ tracked: TrackedTransfer, _ operation: @escaping @Sendable () async throws -> Result
  ) async throws -> Result {
    try await race(operation) {
      try await tracked.waitUntilCancelled()
      throw NearbyError(.cancelled, "cancelled")
    }
  }
}
