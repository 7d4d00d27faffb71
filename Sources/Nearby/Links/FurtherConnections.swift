import NearbyPlatform
import NearbyWire

/// Opens more connections on the link that a transfer began on, while that link loses packets.
///
/// Each `LinkFinder` has one. Only the end that sends content can see the losses, and only the end that
/// dialled the session can connect. So both ends measure, and the dialler follows the higher wish.
final class FurtherConnections: Sendable {
  /// The number of further connections that this end's own measurements call for.
  let wanted = Watched(0)
  private let first: Channel
  private let channels = Locked<[Channel]>([])

  init(beside first: Channel) { self.first = first }

  /// Includes `channel` in the measurements, if it is on the same link as the first channel.
  func note(_ channel: any RecordChannel) {
    guard let channel = channel as? Channel, channel.path == first.path else { return }
    channels.withLock { $0.append(channel) }
  }

  /// Keeps `wanted` up to date, until the task is cancelled.
  func measure() async throws {
    var governor = LossGovernor()
    while true {
      try await Task.sleep(for: LossGovernor.interval)
      var readings: [LossGovernor.Reading] = []
      for channel in [first] + channels.withLock({ $0 }) {
        if let statistics = channel.statistics {
          readings.append(LossGovernor.Reading(statistics))
        } else {
          channels.withLock { $0.removeAll { $0 === channel } }
        }
      }
      governor.note(readings)
      if governor.wanted != wanted.value { wanted.set(governor.wanted) }
    }
  }

  /// Keeps as many connections open as either end wants, until the task is cancelled. `open` makes one, and
  /// passes it to the transfer.
  func dial(
    following theirs: Watched<LinkDirections?>, open: @escaping @Sendable () async -> (any RecordChannel)?
  ) async throws {
    let count = Watched(0)
    let update: @Sendable () -> Void = { [wanted] in
      let isForbidden: Bool = theirs.value?.wantsOnlyBest != false
      let wish: Int = max(wanted.value, theirs.value?.furtherConnections ?? 0)
      count.set(isForbidden ? 0 : min(wish, LossGovernor.limit))
    }
    try await withThrowingDiscardingTaskGroup { [wanted] group in
      group.addTask { for await _ in wanted.values { update() } }
      group.addTask { for await _ in theirs.values { update() } }
      for number in 1...LossGovernor.limit {
        try await count.wait { $0 >= number }
        group.addTask { try await Self.keepConnection(number, while: count, open) }
      }
    }
  }

  /// Holds one connection whenever `count` is at least `number`.
  private static func keepConnection(
    _ number: Int, while count: Watched<Int>, _ open: @Sendable () async -> (any RecordChannel)?
  ) async throws {
    while true {
      try await count.wait { $0 >= number }
      if let channel = await open() as? Channel {
        let isUnwanted: Bool = try await race(
          {
            try await count.wait { $0 < number }
            return true
          },
          {
            try await channel.waitUntilDisconnected()
            return false
          })
        if isUnwanted {
          channel.close()
          continue
        }
      }
      try await Task.sleep(for: NearbyLimits.linkRetryDelay)
    }
  }
}

extension LossGovernor.Reading {
  fileprivate init(_ statistics: Socket.Statistics) {
    self.init(
      roundTrip: statistics.roundTrip, leastRoundTrip: statistics.leastRoundTrip, window: statistics.window,
      resentPackets: statistics.resentPackets, hasBacklog: statistics.unsentBytes > 0)
  }
}
