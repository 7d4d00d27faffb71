import Nearby
import NearbyPlatform
import NearbyWire

/// Fetches content from all sources of one transfer. It passes the sources' events to a `RangeScheduler`, and
/// sends the requests that the scheduler plans.
///
/// `ContentClient` owns the pool, and only the fetching task may use it.
final class SourcePool {
  private let offer: OfferConversation
  private let transfer: Transfer
  private let began: ContinuousClock.Instant = .now
  private var scheduler = RangeScheduler<Chunk>()
  private var sources: [(number: Int, source: any ContentSource)] = []
  private var sourceCount: Int = 0
  /// The number of the newest link that has been added as a source.
  private var newestLink: Int = -1
  /// The task that wakes the pool periodically while it has several sources, so that the scheduler detects a
  /// silent source.
  private var ticker: Task<Void, any Error>?

  init(_ offer: OfferConversation, transfer: Transfer) {
    self.offer = offer
    self.transfer = transfer
  }

  deinit {
    ticker?.cancel()
    for (_, source) in sources { source.close() }
  }

  private var now: Duration { .now - began }

  /// Fetches `ranges`, and passes the content to `consume` in order. Returns the ranges that the sender has
  /// not yet confirmed as unchanged.
  ///
  /// `answerEnded` is called after each of the sender's answers, with the ranges that the answer omitted. It
  /// returns a range to stop fetching, or nil.
  func fetch(
    _ ranges: [Range<Int64>], answerEnded: ([Range<Int64>]) throws -> Range<Int64>?,
    _ consume: (Chunk) async throws -> Void
  ) async throws -> [Range<Int64>] {
    scheduler.begin(ranges)
    return try await run { number, source, event in
      switch event {
      case .content(let chunk):
        if scheduler.receive(chunk, at: chunk.range, from: number, now: now) {
          transfer.carriers.note(chunk.range.count, carriedBy: source.carrier)
        }
      case .page:
        break
      case .done:
        let leftOut: [Range<Int64>] = scheduler.noteDone(from: number, now: now)
        if source.traits.isSender {
          if let skipped = try answerEnded(leftOut) { scheduler.forgo(skipped) }
        } else if !leftOut.isEmpty {
          removeSource(number)
        }
      }
    } proceed: { now in
      while let (chunk, parts) = scheduler.take() {
        for part in parts { try await consume(chunk.part(part)) }
      }
      return scheduler.outcome(now: now)
    }
  }

  /// Sends a request that only the sender can answer. It uses one link at a time, and passes the answer to
  /// `consume`. Returns whether a single answer covered the whole request.
  ///
  /// `rest` returns the request for whatever is still unanswered, and is called again for another link if the
  /// first link goes silent. `prepare` runs once, while the sender is already working.
  func inquire(
    _ rest: () -> ContentRequest?, prepare: () throws -> Void = {},
    consume: (SourceEvent) async throws -> Void
  ) async throws -> Bool {
    scheduler.begin([])
    var isAnswered: Bool = false
    var tries: Int = 0
    return try await run { number, source, event in
      if scheduler.hearsInquiry(from: number, now: now) {
        if case .content(let chunk) = event {
          transfer.carriers.note(chunk.range.count, carriedBy: source.carrier)
        }
        if case .done = event {
          isAnswered = true
        } else {
          try await consume(event)
        }
      }
      if case .done = event { _ = scheduler.noteDone(from: number, now: now) }
    } proceed: { now in
      if isAnswered { return tries == 1 }
      // The sender may just be slow, so the timeout doubles with each try.
      let timeout: Duration = SchedulerLimits.quietTime * (1 << min(tries, 20))
      if let silence = scheduler.silenceOfInquiry(now: now), silence < timeout || sources.count == 1 {
        return nil
      }
      guard let request = rest() else { return false }
      guard let number = scheduler.inquire(now: now) else { return nil }
      await source(number)?.ask(request)
      tries += 1
      if tries == 1 { try prepare() }
      return nil
    }
  }

  /// Polls the sources and runs the scheduler in a loop, until `proceed` returns a result. Each event goes to
  /// `handle`.
  ///
  /// The scheduler runs directly after polling, so that time spent on the local disk is not mistaken for a
  /// source's silence.
  private func run<Result>(
    handle: (Int, any ContentSource, SourceEvent) async throws -> Void,
    proceed: (_ now: Duration) async throws -> Result?
  ) async throws -> Result {
    // The first round skips polling, so that the requests go out at once.
    var isFirstRound: Bool = true
    return try await offer.channel.links.bell.wait {
      while true {
        addNewSources()
        var shouldContinue: Bool = exchange(&isFirstRound, with: false)
        if !shouldContinue {
          try await transfer.waitWhilePaused()
          shouldContinue = try await pollEach(handle)
        }
        let now: Duration = now
        for action in scheduler.plan(now: now) { await perform(action) }
        if let result = try await proceed(now) { return result }
        guard shouldContinue else { return nil }
      }
    }
  }

  /// Passes at most one event from each source to `handle`, and returns whether there was any event. A lost
  /// link or a failed fellow is removed from the pool.
  private func pollEach(_ handle: (Int, any ContentSource, SourceEvent) async throws -> Void) async throws
    -> Bool
  {
    var hasEvent: Bool = false
    for (number, source) in sources {
      let event: SourceEvent?
      do {
        event = try await source.poll()
      } catch  where error is LinkChannel.Lost || !(source.traits.isSender || error is CancellationError) {
        removeSource(number)
        continue
      }
      scheduler.update(number, source.traits)
      guard let event else { continue }
      hasEvent = true
      try await handle(number, source, event)
    }
    return hasEvent
  }

  private func perform(_ action: RangeScheduler<Chunk>.Action) async {
    switch action {
    case .ask(let number, let ranges): await source(number)?.ask(ContentRequest(.bytes, ranges))
    case .trim(let number, let offset): await source(number)?.trim(at: offset)
    }
  }

  /// Adds the links and fellow receivers that have appeared since the previous call.
  private func addNewSources() {
    for link in offer.channel.links.open where link.number > newestLink {
      newestLink = link.number
      addSource(SenderLink(link, of: offer))
    }
    let (newcomers, senderRole): ([SourceRoster.Maker], SenderRole) = offer.sources.takeNews()
    for make in newcomers { addSource(make()) }
    scheduler.senderRole = senderRole
    if sources.count > 1 { scheduler.usesOnlyBest = offer.channel.links.usesOnlyBest }
  }

  private func addSource(_ source: any ContentSource) {
    sourceCount += 1
    sources.append((sourceCount, source))
    scheduler.update(sourceCount, source.traits)
    guard sources.count > 1, ticker == nil else { return }
    ticker = Task { [bell = offer.channel.links.bell] in
      while true {
        try await Task.sleep(for: EngineLimits.planningInterval)
        bell.ring()
      }
    }
  }

  private func removeSource(_ number: Int) {
    source(number)?.close()
    sources.removeAll { $0.number == number }
    scheduler.remove(number)
    if sources.count == 1 { ticker.take()?.cancel() }
  }

  private func source(_ number: Int) -> (any ContentSource)? { sources.first { $0.number == number }?.source }
}
