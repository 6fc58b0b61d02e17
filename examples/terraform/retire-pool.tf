# Drains a pool, and waits until it is empty. This has not been run.
resource "kubernetes_manifest" "old_pool" {
  manifest = {
    apiVersion = "berth.dev/v1"
    kind       = "BerthPool"
    metadata   = { name = "old" }
    spec = {
      nodeSelector = { "example.com/pool" = "old" }
      state        = var.retire_old ? "Drained" : "Active"
    }
  }
}

resource "terraform_data" "old_pool_is_empty" {
  count      = var.retire_old ? 1 : 0
  depends_on = [kubernetes_manifest.old_pool]
  provisioner "local-exec" {
    command = "kubectl wait berthpool/old --for=condition=Drained --timeout=30m"
  }
}
