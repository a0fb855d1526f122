rule_files: [../../deploy/alerts.yml]
tests:
  - name: a fleet in trouble raises every alert
    interval: 1m
    input_series:
      - { series: bee_pages_total, values: 5x60 }
      - { series: bee_queue_depth, values: 9x60 }
      - { series: bee_workers, values: 0x60 }
      - { series: bee_beat_alive, values: 0x60 }
      - { series: bee_db_pool_use_ratio, values: 1x60 }
      - { series: 'bee_tasks_waiting_by_reason{reason="worker_capacity"}', values: 9x60 }
      - { series: 'bee_site_warm_ratio{site="shop"}', values: 0.5x60 }
      - { series: 'bee_site_min_warm_ratio{site="shop"}', values: 0.95x60 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: [{ value: 6 }]
  - name: a busy fleet raises none
    interval: 1m
    input_series:
      - { series: bee_pages_total, values: 0+5x60 }
      - { series: bee_queue_depth, values: 9x60 }
      - { series: bee_workers, values: 1x60 }
      - { series: bee_db_pool_use_ratio, values: 0.3x60 }
      - { series: 'bee_tasks_waiting_by_reason{reason="worker_capacity"}', values: 1x60 }
      - { series: 'bee_tasks_waiting_by_reason{reason="domain_delay"}', values: 8x60 }
      - { series: 'bee_site_warm_ratio{site="shop"}', values: 1x43 0.5 1x15 }
      - { series: 'bee_site_min_warm_ratio{site="shop"}', values: 0.95x60 }
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 45m
        exp_samples: []
  - name: a site that hovers at its mark is one alert, which names it
    interval: 1m
    input_series:
      - { series: 'bee_site_warm_ratio{site="shop"}', values: 0.9x4 1x4 0.9x4 }
      - { series: 'bee_site_min_warm_ratio{site="shop"}', values: 0.95x15 }
      - { series: 'bee_site_warm_ratio{site="blog"}', values: 0.9x15 }
    alert_rule_test:
      - eval_time: 10m
        alertname: BeeSiteIsCold
        exp_alerts:
          - exp_labels: { severity: warning, site: shop }
            exp_annotations: { summary: "shop is 90% warm, below its min_warm." }
  - name: a fleet that stops answering raises one
    interval: 1m
    input_series:
      - { series: bee_workers, values: 1x5 stale }
    promql_expr_test:
      - expr: count(ALERTS{alertname="BeeIsSilent", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ value: 1 }]
