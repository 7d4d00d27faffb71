import Nearby
import NearbyPlatform
import NearbyWire

/// Draws on every source of one transfer: it tells a `RangeScheduler` what they say, and does what that plans.
final class SourcePool {
  private let offer: OfferConversation
  private let transfer: Transfer
  private let began: ContinuousClock.Instant = .now
  private var scheduler = RangeScheduler<Chunk>()
  private var sources: [(number: Int, source: any ContentSource)] = []
  private var sourceCount: Int = 0
  private var newestLink: Int = -1
  /// Has silence noticed, while there is another source to turn to.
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

  /// Hands the content of `ranges` to `consume` in order. Returns the part that the sender has yet to vouch for.
  ///
  /// `answerEnded` hears of each of the sender's answers what it left out, and returns content to go on without.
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
          if let excused = try answerEnded(leftOut) { scheduler.forgo(excused) }
        } else if !leftOut.isEmpty {
          drop(number)
        }
      }
    } proceed: { now in
      while let (chunk, parts) = scheduler.take() {
        for part in parts { try await consume(chunk.part(part)) }
      }
      return scheduler.outcome(now: now)
    }
  }

  /// Puts a request to the sender over one link, and the `rest` of it over another if that falls silent.
  /// Returns whether a single answer did it all.
  ///
  /// `prepare` runs once, while the sender is already working.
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
        if case .done = event { isAnswered = true } else { try await consume(event) }
      }
      if case .done = event { _ = scheduler.noteDone(from: number, now: now) }
    } proceed: { now in
      if isAnswered { return tries == 1 }
      // The sender may just be slow, so each try gets twice as long.
      let patience: Duration = SchedulerLimits.quietTime * (1 << min(tries, 20))
      if let silence = scheduler.silenceOfInquiry(now: now), silence < patience || sources.count == 1 {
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

  /// Takes one event from each source in turn, until `proceed` has a result.
  ///
  /// Planning follows straight on polling, so that time spent on this side's disk is not taken for a source's silence.
  private func run<Result>(
    hear: (Int, any ContentSource, SourceEvent) async throws -> Void,
    proceed: (_ now: Duration) async throws -> Result?
  ) async throws -> Result {
    var isAsking: Bool = true
    return try await offer.channel.links.bell.wait {
      while true {
        admitNewcomers()
        var hasNews: Bool = exchange(&isAsking, with: false)
        if !hasNews {
          try await transfer.waitWhilePaused()
          hasNews = try await pollEach(hear)
        }
        let now: Duration = now
        for action in scheduler.plan(now: now) { await perform(action) }
        if let result = try await proceed(now) { return result }
        guard hasNews else { return nil }
      }
    }
  }

  /// Returns whether any had something to say.
  private func pollEach(_ hear: (Int, any ContentSource, SourceEvent) async throws -> Void) async throws
    -> Bool
  {
    var hasNews: Bool = false
    for (number, source) in sources {
      let event: SourceEvent?
      do {
        event = try await source.poll()
      } catch  where error is LinkChannel.Lost || !(source.traits.isSender || error is CancellationError) {
        drop(number)
        continue
      }
      scheduler.update(number, source.traits)
      guard let event else { continue }
      hasNews = true
      try await hear(number, source, event)
    }
    return hasNews
  }

  private func perform(_ action: RangeScheduler<Chunk>.Action) async {
    switch action {
    case .ask(let number, let ranges): await source(number)?.ask(ContentRequest(.bytes, ranges))
    case .trim(let number, let offset): await source(number)?.trim(at: offset)
    }
  }

  private func admitNewcomers() {
    for link in offer.channel.links.open where link.number > newestLink {
      newestLink = link.number
      admit(SenderLink(link, of: offer))
    }
    let (newcomers, senderRole): ([SourceRoster.Maker], SenderRole) = offer.sources.takeNews()
    for make in newcomers { admit(make()) }
    scheduler.senderRole = senderRole
    if sources.count > 1 { scheduler.usesOnlyBest = offer.channel.links.usesOnlyBest }
  }

  private func admit(_ source: any ContentSource) {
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

  private func drop(_ number: Int) {
    source(number)?.close()
    sources.removeAll { $0.number == number }
    scheduler.remove(number)
    if sources.count == 1 { ticker.take()?.cancel() }
  }

  private func source(_ number: Int) -> (any ContentSource)? { sources.first { $0.number == number }?.source }
}
