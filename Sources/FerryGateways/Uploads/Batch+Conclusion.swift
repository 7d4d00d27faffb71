import FerryKit
import NearbyPlatform
import NearbyResources

extension Batch {
  /// Waits for the batch to end, removes what is unfinished, and reports the outcome.
  func conclude(text: String?) async -> BatchLedger.Ending {
    let ending: BatchLedger.Ending = await alongside {
      guard (try? await self.transfer.waitUntilCancelled()) != nil else { return }
      self.end(.cancelledHere)
    } do: {
      await waitForEnding()
    }
    let partials: [PartialFile] = ledger.withLock { Array($0.partials.values) }
    await onBlockingThreads { for partial in partials { partial.discard() } }
    let final: BatchLedger = ledger.withLock { ledger in
      defer { ledger.forgetFiles() }
      return ledger
    }

    let missing: [Int] = final.files.indices.filter { !final.arrived.contains($0) }
    let reason: String = ending.reason
    if !final.arrivals.isEmpty || text != nil {
      // What arrived stays, so the hook and the history must hear of it however the rest ended.
      var omissions: [Omission] = missing.prefix(GatewayLimits.namedOmissions).map {
        Omission(
          path: LocalPath(bytes: final.files[$0].path.bytes), reason: final.trouble(with: $0) ?? reason)
      }
      if missing.count > omissions.count {
        omissions.append(Omission(path: "\(missing.count - omissions.count) more files", reason: reason))
      }
      if let text { transfer.advance(to: Int64(text.utf8.count)) }
      await reception.complete(transfer, arrivals: final.arrivals, missing: omissions, text: text)
    } else if ending == .cancelledHere || ending == .cancelledBySender {
      await transfer.endCancelled(reason)
    } else if missing.allSatisfy({ final.lost[$0] == BatchLedger.Ending.cancelledBySender.reason }) {
      await transfer.endCancelled(BatchLedger.Ending.cancelledBySender.reason)
    } else {
      await transfer.fail(missing.lazy.compactMap(final.trouble).first ?? reason)
    }
    return ending
  }

  private func waitForEnding() async -> BatchLedger.Ending {
    var alarm: Task<Void, any Error>?
    defer { alarm?.cancel() }
    for await _ in bell.stream {
      let isPaused: Bool = transfer.isPaused
      let (ending, deadline): (BatchLedger.Ending?, ContinuousClock.Instant?) = ledger.withLock { ledger in
        guard ledger.ending == nil, !ledger.owesAnswer else { return (ledger.ending, nil) }
        if isPaused { ledger.lastActivity = .now }
        let deadline: ContinuousClock.Instant =
          ledger.lastActivity + (ledger.hasOnlyFailuresLeft ? rules.retry : rules.idle)
        ledger.ending = ledger.openCount == 0 ? .settled : deadline <= .now ? .expired : nil
        return (ledger.ending, deadline)
      }
      if let ending { return ending }
      alarm?.cancel()
      alarm = deadline.map { deadline in
        Task {
          try await Task.sleep(until: deadline)
          self.bell.continuation.yield()
        }
      }
    }
    return .stopped
  }
}
