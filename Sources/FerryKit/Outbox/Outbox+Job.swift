import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// One item's way to one device: wait until it is finished, deliver it, and move it to Sent.
extension Outbox {
  private struct NotYet: Error {
    let sequel: Sequel
  }

  func perform(_ job: OutboxJob) async -> Sequel {
    do {
      var tree: SourceTree = try await finishedTree(of: job.item)
      if outcome(of: job, tree) == nil {
        guard let destination = destinations(of: job.item).first(where: { $0.device.id == job.device }) else {
          return .nothing
        }
        guard takePlace(for: job, tree) else { return .park }
        let scanned: ContinuousClock.Instant = .now
        // A device that turns the connection down does so again below, where that is reported and kept.
        try? await service.connections.waitUntilReachable(destination)
        if .now - scanned > OutboxLimits.freshScan { tree = try await finishedTree(of: job.item) }
        if outcome(of: job, tree) == nil { try await deliver(tree, for: job, to: destination) }
      }
      return try await conclude(job, tree)
    } catch let notYet as NotYet {
      return notYet.sequel
    } catch {
      return await retreat(job, after: error)
    }
  }

  private func outcome(of job: OutboxJob, _ tree: SourceTree) -> Outcome? {
    table[job.item]?.outcome(for: job.device, fingerprint: tree.fingerprint.bigEndianBytes)
  }

  private func finishedTree(of item: OutboxPath) async throws -> SourceTree {
    guard let history = table[item]?.history else { throw CancellationError() }
    let began: ContinuousClock.Instant = .now
    let downloads: [OutboxPath: FileTime] = downloads
    let rules: OutboxRules = service.home.settings.outboxRules
    let readiness: Readiness = try await onBlockingThreads { [folder] in
      try Readiness(item, in: folder, history: history, downloads: downloads, rules: rules)
    }
    table[item]?.lastLook = (.now, .now - began)
    try Task.checkCancellation()
    // A writer that closed meanwhile found this job busy, and has not been waited for.
    guard table[item]?.history.lastHint == history.lastHint else {
      throw NotYet(sequel: .rest(.zero, note: nil))
    }
    switch readiness {
    case .ready(let tree):
      table[item]?.note = nil
      // A cancellation holds only the version that was cancelled.
      if table[item]?.outcomes[OutboxItem.anyDevice]?.fingerprint != tree.fingerprint.bigEndianBytes {
        table[item]?.outcomes[OutboxItem.anyDevice] = nil
      }
      return tree
    case .notYet(let pause, let reason, let fingerprint):
      if history.stable?.fingerprint != fingerprint { table[item]?.history.stable = (fingerprint, .now) }
      throw NotYet(sequel: .rest(pause, note: reason))
    }
  }

  private func takePlace(for job: OutboxJob, _ tree: SourceTree) -> Bool {
    let isLarge: Bool =
      tree.manifest.totalBytes > OutboxLimits.largeBytes || tree.manifest.count > OutboxLimits.largeEntries
    guard isLarge, !job.isLarge else { return true }
    job.isLarge = lanes[job.device]?.takeLargePlace() == true
    return job.isLarge
  }

  private func deliver(_ tree: SourceTree, for job: OutboxJob, to destination: Destination) async throws {
    try Task.checkCancellation()
    if let task = job.task { table[job.item]?.legs[job.device] = .working(task, isSending: true) }
    var resource: Resource = Resource(tree)
    resource.id = job.item.resourceID(in: path)
    var hold: String?
    do {
      let receipt: Receipt = try await service.transfer(of: resource, to: destination).run()
      // Pipes and sockets hold no bytes, so leaving them out loses nothing.
      if let left = receipt.skipped.last,
        tree.hasUnreadableItems || receipt.skipped.count > tree.leftOut.count
      {
        hold = "delivered in part: \"\(left.path)\" was skipped because \(left.reason)"
      }
    } catch let error as NearbyError {
      guard Setback(error) == .refused else {
        throw error
      }
      hold = error.message
    }
    table[job.item]?.outcomes[job.device.description] = Outcome(tree, hold: hold)
    table[job.item]?.backoff = RetryPolicy()
    guard let hold else { return }
    service.report(
      .notice(
        "\"\(job.item)\" stays in the outbox (\(hold)). `ferry resume \(job.item.shortID)` tries again."))
  }

  private func conclude(_ job: OutboxJob, _ tree: SourceTree) async throws -> Sequel {
    guard let entry = table[job.item], !entry.isRetiring else { return .nothing }
    let fingerprint: [UInt8] = tree.fingerprint.bigEndianBytes
    let devices: [DeviceID] = destinations(of: job.item).map(\.device.id)
    let isDelivered: (DeviceID) -> Bool = {
      entry.outcome(for: $0, fingerprint: fingerprint) == Outcome(tree)
    }
    guard !devices.isEmpty, devices.allSatisfy(isDelivered) else {
      requestSave(of: job.item)
      // A device that has an older version needs this one.
      for device in devices
      where entry.legs[device] == nil && entry.outcome(for: device, fingerprint: fingerprint) == nil {
        enqueue(job.item, for: device)
      }
      return .nothing
    }
    table[job.item]?.isRetiring = true
    let retirement: Result<SentFolder.Retirement, any Error> = await onBlockingThreads {
      [folder, sent, item = job.item] in
      Result { try sent.retire(item, from: try folder.folder(holding: item), delivered: tree) }
    }
    if case .success(.done) = retirement {
      forget(job.item)
      service.report(.detail("moved \"\(job.item)\" to \"\(sent.path)\""))
    } else {
      table[job.item]?.isRetiring = false
      requestSave(of: job.item)
    }
    // Hints were passed over meanwhile, and a new item may already have the name.
    await lookAgain(at: job.item)
    guard case .deferred(let reason) = try retirement.get(), let pause = table[job.item]?.nextPause() else {
      return .nothing
    }
    return .rest(pause, note: reason)
  }

  private func lookAgain(at item: OutboxPath) async {
    let known: UInt64? = table[item]?.stamp
    let status: FileStatus? = await onBlockingThreads { [folder] in folder.status(of: item) }
    // A hint may have brought newer news while this look was under way.
    if table[item]?.stamp == known { notice(item, status, closes: 0) }
  }

  private func retreat(_ job: OutboxJob, after error: any Error) async -> Sequel {
    guard !Task.isCancelled else { return .nothing }
    await lookAgain(at: job.item)
    guard let pause = table[job.item]?.nextPause() else { return .nothing }
    if (error as? NearbyError)?.code == .sourceChanged {
      return .rest(pause, note: "it changed while it was sent")
    }
    let reason: String = FerryError(error).message
    if table[job.item]?.lastFailure != reason {
      service.report(.warning("\"\(job.item)\" waits in the outbox: \(reason)"))
    }
    table[job.item]?.lastFailure = reason
    return .rest(pause, note: reason)
  }
}
