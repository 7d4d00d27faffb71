import FerryHome

/// Which item is worked on when.
extension Outbox {
  /// What a job leaves to be done.
  enum Sequel {
    case nothing
    case park
    case rest(Duration, note: String?)
  }

  func destinations(of item: OutboxPath) -> [Destination] {
    guard let entry = table[item], entry.ignoredBecause == nil else { return [] }
    return (try? addressees.destinations(for: item.folder).get()) ?? []
  }

  /// Gives the item a leg to each of its devices and to no other. A job that is under way is left
  /// alone unless `interrupting`; one that was stopped queues itself again as it ends.
  func schedule(_ item: OutboxPath, interrupting: Bool) {
    guard let entry = table[item], !entry.isRetiring else { return }
    if entry.ignoredBecause == nil, case .failure(let nobody) = addressees.destinations(for: item.folder),
      addressees.hasChosen || item.folder != nil || service.home.settings.to == nil
    {
      advise(nobody.advice, about: item)
    }
    let devices: [DeviceID] = destinations(of: item).map(\.device.id)
    for (device, leg) in entry.legs {
      let isWanted: Bool = devices.contains(device)
      if case .working = leg {
        if interrupting || !isWanted { leg.stop() }
      } else if case .queued = leg, isWanted {
        continue
      } else {
        leg.stop()
        table[item]?.legs[device] = nil
      }
    }
    for device in devices where table[item]?.legs[device] == nil { enqueue(item, for: device) }
  }

  func enqueue(_ item: OutboxPath, for device: DeviceID) {
    table[item]?.legs[device] = .queued
    lanes[device, default: Lane()].enqueue(item)
    startJobs(for: device)
  }

  private func startJobs(for device: DeviceID) {
    while !isStopping, let (item, isLarge) = lanes[device]?.next() {
      guard case .queued = table[item]?.legs[device] else {
        lanes[device]?.release(wasLarge: isLarge)
        continue
      }
      let job: OutboxJob = OutboxJob(item: item, device: device, isLarge: isLarge)
      let task: Task<Void, Never> = Task { finish(job, with: await perform(job)) }
      job.task = task
      table[item]?.legs[device] = .working(task, isSending: false)
    }
  }

  private func finish(_ job: OutboxJob, with sequel: Sequel) {
    lanes[job.device]?.release(wasLarge: job.isLarge)
    defer { startJobs(for: job.device) }
    if isStopping {
      if lanes.values.allSatisfy({ $0.jobs == 0 }) { onIdle.take()?.resume() }
      return
    }
    // The item may have gone, and another of the same name come, while the job was ending.
    guard case .working(let task, _) = table[job.item]?.legs[job.device], task == job.task else { return }
    table[job.item]?.legs[job.device] = nil
    guard destinations(of: job.item).contains(where: { $0.device.id == job.device }) else { return }
    switch Task.isCancelled ? .rest(.zero, note: nil) : sequel {
    case .nothing:
      table[job.item]?.note = nil
    case .park:
      table[job.item]?.legs[job.device] = .queued
      lanes[job.device]?.park(job.item)
    case .rest(let pause, let note):
      table[job.item]?.note = note
      table[job.item]?.legs[job.device] = .resting(
        Task {
          try? await Task.sleep(for: pause, tolerance: .zero)
          if !Task.isCancelled { enqueue(job.item, for: job.device) }
        })
    }
  }
}

/// One turn at getting one item to one device. Only its outbox touches it.
final class OutboxJob {
  let item: OutboxPath
  let device: DeviceID
  /// Whether it holds one of its lane's places for large items.
  var isLarge: Bool
  var task: Task<Void, Never>?

  init(item: OutboxPath, device: DeviceID, isLarge: Bool) {
    self.item = item
    self.device = device
    self.isLarge = isLarge
  }
}
